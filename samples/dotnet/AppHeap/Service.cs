using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.Linq;
using System.Linq.Expressions;
using System.Runtime.CompilerServices;
using System.Xml.Linq;

namespace App;

internal sealed class Service
{
    public const int ObjectsPerRequest = 31;
    private const int ModelArguments = 40;

    private readonly Random dice = new(1);
    private readonly string[] words = Enumerable.Range(0, 5000).Select(number => $"word{number}").ToArray();
    private readonly Topic[] topics = Enumerable.Range(0, 200).Select(_ => new Topic()).ToArray();
    private readonly ParameterExpression row = Expression.Parameter(typeof(int), "row");
    private readonly Entity[] lastEntities = NewModel();
    private readonly List<User> users = new();
    private readonly List<Document> documents = new();
    private readonly ConcurrentDictionary<string, Session> sessions = new();
    private readonly LinkedList<AuditEntry> audit = new();
    private readonly SortedDictionary<long, Document> byDeadline = new();
    private readonly ConditionalWeakTable<Document, string> renderings = new();
    private readonly List<WeakReference<Session>> watched = new();
    private readonly object[] recentGarbage = new object[4096];
    private ImmutableDictionary<int, User> directory = ImmutableDictionary<int, User>.Empty;
    private int served;

    public void Serve(int requests)
    {
        for (int end = served + requests; served < end; served++)
        {
            if (served % 8 == 0)
                AddUser();
            User user = Popular(users);
            Document document = AddDocument(user);
            Document edited = Popular(documents);
            edited.Latest = new Revision(edited.Latest, user, $"edit {served} of {Popular(words)}", DateTime.UnixEpoch);
            audit.AddLast(new AuditEntry(user, document, served % 16 == 0 ? new Uri($"app://documents/{served}") : null));
            OpenSession(user, document);
            recentGarbage[dice.Next(recentGarbage.Length)] = new string('x', dice.Next(200));
        }
    }

    private static Entity[] NewModel()
    {
        Type[] arguments = typeof(object).Assembly.GetExportedTypes()
            .Where(type => type is { IsClass: true, IsAbstract: false, IsGenericType: false }).Take(ModelArguments).ToArray();
        return arguments.SelectMany(_ => arguments, (key, value) => typeof(Entity<,>).MakeGenericType(key, value))
            .Select(type => (Entity)Activator.CreateInstance(type)!).ToArray();
    }

    // A few are chosen very often, and most seldom.
    private int PopularIndex(int count) => (int)(count * Math.Pow(dice.NextDouble(), 4));

    private T Popular<T>(IReadOnlyList<T> all) => all[PopularIndex(all.Count)];

    private void AddUser()
    {
        var user = new User($"user-{served}", users.Count == 0 ? null : Popular(users), [Popular(words), Popular(words)]);
        directory = directory.Add(users.Count, user);
        users.Add(user);
    }

    private Document AddDocument(User owner)
    {
        var body = new XElement(Popular(words), new XAttribute("id", served));
        for (int children = dice.Next(5); children > 0; children--)
            body.Add(new XElement(Popular(words), children % 2 == 0 ? Popular(words) : new string('t', dice.Next(300))));
        var document = new Document(owner, body);
        documents.Add(document);
        for (int links = dice.Next(4); links > 0; links--)
            document.Links.Add(Popular(documents));
        if (served % 4 == 0)
            byDeadline[dice.NextInt64()] = document;
        if (served % 64 == 0)
            renderings.Add(document, body.ToString());
        return document;
    }

    private void OpenSession(User user, Document document)
    {
        int kind = PopularIndex(lastEntities.Length);
        lastEntities[kind] = lastEntities[kind].Create(served % 3 == 0 ? null : lastEntities[kind], Popular(words));
        Expression filter = Expression.GreaterThan(row, Expression.Constant(served));
        byte[]? buffer = served % 32 == 0 ? new byte[served % 4096 == 0 ? 200_000 : dice.Next(8192)] : null;
        buffer?.AsSpan().Fill(1);
        var session = new Session(user, lastEntities[kind], filter, buffer) { IsCurrent = () => document.Owner == user };
        session.Items[Popular(words)] = document;
        sessions[$"session-{served}"] = session;
        if (served % 8 == 0)
            Popular(topics).Changed += session.OnChanged;
        if (served % 128 == 0)
            watched.Add(new WeakReference<Session>(session));
    }
}
