# A service, and a sidecar that has dumps ready when the service is killed for its memory. It passes the
# "restricted" level of pod security. docs/watching.md explains it, and how to build the image gcdump.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  shareProcessNamespace: true # The sidecar sees the service, and through it the service's cgroup.
  securityContext:
    runAsNonRoot: true
    runAsUser: 1654 # The same for both: "app" in Microsoft's images.
    runAsGroup: 1654
    fsGroup: 1654
    seccompProfile:
      type: RuntimeDefault

  initContainers:
    - name: install
      image: gcdump
      command: ["cp", "/bin/gcdump", "/tools/"]
      securityContext: &restricted
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: ["ALL"]
      volumeMounts:
        - { name: tools, mountPath: /tools }

  containers:
    - name: service
      image: shop
      # `gcdump run` lets the same user read the service's memory, and then becomes the service.
      command: ["/tools/gcdump", "run", "--", "dotnet", "/app/Shop.dll"]
      resources:
        limits:
          memory: 1Gi
      securityContext: *restricted
      volumeMounts:
        - { name: tools, mountPath: /tools, readOnly: true }
        - { name: tmp, mountPath: /tmp }

    - name: gcdump
      image: gcdump
      command: ["gcdump", "watch", "-n", "Shop", "--rss", "85%", "-o", "/data", "--max-disk", "2GB"]
      resources:
        requests:
          memory: 32Mi
        limits:
          memory: 512Mi # Its own, so a dump takes nothing from the service's.
      securityContext: *restricted
      volumeMounts:
        - { name: tmp, mountPath: /tmp }
        - { name: data, mountPath: /data }

  volumes:
    - { name: tools, emptyDir: {} }
    - { name: tmp, emptyDir: {} } # The runtime's socket.
    # It outlasts the service's restarts, but not the pod. It needs room for a dump in the making as well.
    - { name: data, emptyDir: { sizeLimit: 4Gi } }
